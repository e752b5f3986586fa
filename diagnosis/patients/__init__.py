"""Finding a patient, following their results, and reminders to repeat a smear."""
