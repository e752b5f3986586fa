"""Starting `smearlab up` with the computer, by systemd or by Windows' Task Scheduler."""

# In the home. The settings may hold passwords, so the system's own files name only the home.
SETTINGS, LOG = "service.json", "service.log"
