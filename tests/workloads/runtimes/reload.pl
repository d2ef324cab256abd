# SPDX-License-Identifier: GPL-2.0-or-later
# Defines subroutines of one name and size, which call spin() on an even or an odd line.
sub spin { my $total; $total++ for 1 .. $rounds }
sub even { made() }
sub odd { made() }

# The first rounds are short, and let the allocator settle.
for (my $serial = 0;; $serial++) {
    syswrite STDOUT, "warm\n" and $rounds = 5000000 if $serial == 200;
    my $line = $serial * ($serial + 1) / 2 % 40 + 2;
    eval "sub made {" . "\n" x ($line - 1) . "spin(); 1" . "\n" x (50 - $line) . "}";
    $line % 2 ? odd() : even();
    undef &made;
}
