%% SPDX-License-Identifier: GPL-2.0-or-later
%% Spends the given seconds below a known chain of calls.
-module(chain).
-export([main/1]).

inner(Value, 0) -> Value;
inner(Value, Left) -> inner((Value * 31 + Left) band 16#ffffff, Left - 1).

middle(Value) -> inner(Value, 1000000) bxor 1.

outer(Value) -> middle(Value) + 1.

repeat(Value, End) ->
    case erlang:monotonic_time(second) < End of
        true -> repeat(outer(Value), End);
        false -> halt()
    end.

main([Seconds]) ->
    io:format("warm~n"),
    repeat(0, erlang:monotonic_time(second) + list_to_integer(Seconds)).
