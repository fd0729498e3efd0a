"""Many runs compared, and one run explained."""
