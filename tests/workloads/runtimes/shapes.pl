# SPDX-License-Identifier: GPL-2.0-or-later
# Calls spin() in many ways. It first writes to "expected" what Perl itself says of the
# callers: for each way a line of name:line, outermost first. With an argument, a thread does.
use strict;

my $report;

sub describe {
    my @frames;
    for (my $level = 1; my @call = caller $level; $level++) {
        my $name = (caller $level + 1)[3] // "main";
        unshift @frames, "$name:$call[2]";
    }
    # A thread has no main program under it.
    splice @frames, 0, 2 if @ARGV;
    return join ";", @frames;
}

sub spin {
    print $report describe(), "\n" if $report;
    my $total = 0;
    $total += $_ % 7 for 1 .. 10000;
    return 1;
}

package Middle {
    sub new { my $self = bless {}; $self->inner; $self }
    sub inner { main::spin() }
    sub TIESCALAR { bless {} }
    sub FETCH { main::spin() }
}

sub by_spin { spin() }
sub recurse { $_[0] ? recurse($_[0] - 1) : spin() }
tie my $tied, "Middle";
my $anonymous = sub { spin() };

sub outer {
    Middle->new;
    $anonymous->();
    eval {
        spin();
    };
    for my $round (1) {
        recurse(3);
    }
    my @sorted = sort by_spin 1, 2;
    my $value = $tied;
}

sub work {
    open $report, ">", "expected" or die;
    while (1) {
        outer();
        next unless $report;
        close $report;
        undef $report;
        syswrite STDOUT, "warm\n";
    }
}

work() unless @ARGV;
require threads;
threads->create(\&work)->join;
