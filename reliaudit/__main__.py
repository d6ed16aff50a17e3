"""``python -m reliaudit``."""

from reliaudit.cli.main import main

if __name__ == "__main__":
    main()
