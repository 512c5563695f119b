"""The report page of `alloc compare`, `verify` and `audit`: where a code base loses to the optimum."""
