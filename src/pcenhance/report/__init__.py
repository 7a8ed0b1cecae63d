"""Pictures and reports of clouds and of their rate and quality."""
