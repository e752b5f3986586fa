DELETED_BY_RECEIVER = "uploads.RequestKey"
