"""Generated from proto/cubeplan/v1 by protoc; docs/api.md has the command."""
