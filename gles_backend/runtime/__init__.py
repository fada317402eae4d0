"""Running shaders, built-in or a user's: launching, recording and replaying plans, and timing."""
