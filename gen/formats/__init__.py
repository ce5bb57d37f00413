"""What a user stores beside a package: ABI records and `api.json`."""
