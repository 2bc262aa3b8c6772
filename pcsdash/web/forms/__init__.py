"""What every form shares: it acts once, and does not overwrite a newer edit."""
