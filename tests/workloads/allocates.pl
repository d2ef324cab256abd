# SPDX-License-Identifier: GPL-2.0-or-later
# Splits, sorts and stores text, for as many turns as its argument says.
my ($sum, %index) = 0;
for my $n (1 .. $ARGV[0]) {
    my @words = split / /, join " ", map { "word" . ($n * $_ % 9973) } 1 .. 12;
    my $row = { id => $n, words => [sort @words], text => uc "@words" x 3 };
    $row->{text} =~ s/WORD(\d)/<$1>/g;
    $index{$n % 5000} = $row;
    $sum += length $row->{text};
}
print "$sum\n";
