"""Proposing what each column of a table is for, from its values. A name only ever supports the values."""
