# SPDX-License-Identifier: GPL-2.0-or-later
# Recurses through sort's comparison, and so on the C stack, for the given
# milliseconds of CPU time.
sub descend {
	my ($depth) = @_;
	my $text = "";

	if ($depth) {
		my @sorted = sort { descend($depth - 1) } 1, 2;
		return 0;
	}
	$text .= sprintf("%x ", $_ * 7919) for 1 .. 500;
	return scalar(() = $text =~ /[a-f]\d/g);
}

descend(15) while (times)[0] * 1000 < $ARGV[0];
