"""`python -m embedding_lib` is the `walkvec` command."""

from embedding_lib.cli.app import main

main()
