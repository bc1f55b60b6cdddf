"""Work on a graph that no process holds whole: its parts, and the rounds of tasks that pass records between them."""
