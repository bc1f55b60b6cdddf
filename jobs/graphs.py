"""`walkvec graphs` under spark-submit, with the same arguments."""

from embedding_lib.cli.app import main

if __name__ == "__main__":
    main("graphs")
