"""What is kept on disk: the database, its migrations, checkpoints and files."""
