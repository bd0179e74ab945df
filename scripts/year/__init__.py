"""The parts of scripts/survey_year.py: a simulated year of a survey, and its truth."""
