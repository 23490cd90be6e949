"""The media that boot the agent: one shared template, and a few private bytes for each boot."""
