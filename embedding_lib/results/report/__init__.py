"""The HTML report: what it says, what it draws, and its page."""
