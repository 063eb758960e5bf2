"""Installs, starts and drives Sastrugi and its peers. Each gives rows that `peers.values` can compare."""
