"""What the plans of cuDNN and of cuBLASLt share."""
