"""The labels of a user's own videos, from a spreadsheet or a labelling tool."""
