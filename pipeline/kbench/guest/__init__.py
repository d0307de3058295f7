"""What the guests of all workloads share: init's library, the initramfs and the record."""
