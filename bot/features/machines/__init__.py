"""Teammates' machines that execute runs."""
