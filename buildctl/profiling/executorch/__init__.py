"""Readers of ExecuTorch's formats: profiles, programs and ETRecords. None needs torch."""
