"""Monthly figures for DHIS2, and the mapping that says where each goes."""
