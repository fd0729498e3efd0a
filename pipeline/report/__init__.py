"""What people read: terminal tables and pictures, drawn from what a job saved."""
