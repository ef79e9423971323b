"""What every part needs: errors, the clock, files, text and addresses."""
