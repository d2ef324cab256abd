# SPDX-License-Identifier: GPL-2.0-or-later
# Spends the given seconds below a known chain of calls.
@noinline function inner(value)
    for i in 1:2000000
        value = value * 31 + (value >> 3) + i
    end
    value
end
@noinline middle(value) = xor(inner(value), 1)
@noinline outer(value) = middle(value) + 1

function main(seconds)
    value = outer(seconds)
    println("warm")
    flush(stdout)
    stop = time() + seconds
    while time() < stop
        value = outer(value)
    end
    value
end
main(parse(Int, ARGS[1]))
