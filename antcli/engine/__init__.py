"""What all methods share: recipes, run folders, model files and the trainer."""
