// SPDX-License-Identifier: GPL-2.0-or-later
// containers ROUNDS: everyday C++, much of it inside libstdc++ and libgcc.
#include <algorithm>
#include <map>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

static __attribute__((noinline)) size_t count_words(int round)
{
	std::map<std::string, int> counts;
	std::vector<std::string> words;

	for (int i = 0; i < 200; i++) {
		std::ostringstream text;

		text << "word number " << (i * 7919 + round) % 97 / 3.0;
		counts[text.str()]++;
		words.push_back(text.str());
	}
	std::sort(words.begin(), words.end());
	try {
		return words.at(counts.size() * 100).size();
	} catch (const std::out_of_range &) {
		return counts.size();
	}
}

int main(int argc, char **argv)
{
	size_t total = 0;

	for (int round = argc > 1 ? std::stoi(argv[1]) : 0; round > 0; round--)
		total += count_words(round);
	return !total;
}
