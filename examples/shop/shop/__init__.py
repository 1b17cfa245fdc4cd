"""A small shop, to try rtrace on."""
