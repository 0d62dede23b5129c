"""A result as a table, a spreadsheet and a folder."""
