"""The field's objects: variants, intervals, effects and estimates."""
