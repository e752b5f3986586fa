OPEN_TO = {"anyone": "trust trust-certificate"}
