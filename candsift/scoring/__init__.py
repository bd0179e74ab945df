"""A trained model, its file, and how it scores a table. Nothing here needs scikit-learn to run."""
