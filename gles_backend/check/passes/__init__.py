"""The passes that put checks into a shader's tree. instrument.py runs them in their order."""
