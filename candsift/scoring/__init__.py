"""A trained model as plain data: its file, and how it scores a table. No scikit-learn here."""
