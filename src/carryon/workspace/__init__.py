"""The disk, the versions of its files, and the notices that tell of a change."""
