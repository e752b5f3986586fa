OPEN_TO = {"signed in": "guide"}
