"""What has been spent, in `usage` and on the dashboard."""
