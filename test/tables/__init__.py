"""Training from a spreadsheet."""
