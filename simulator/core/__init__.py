"""Foundations that know nothing about radio."""
