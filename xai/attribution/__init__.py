"""Attribution methods: which pixels a classifier relied on."""
