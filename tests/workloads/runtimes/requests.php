<?php
// SPDX-License-Identifier: GPL-2.0-or-later
// requests.php SOCKET SCRIPT: asks a FastCGI server to run SCRIPT until it is killed.
function record($type, $body) { return pack("CCnnxx", 1, $type, 1, strlen($body)) . $body; }
function pair($name, $value) { return pack("CN", strlen($name), strlen($value) | 1 << 31) . $name . $value; }

$settings = pair("REQUEST_METHOD", "GET") . pair("SCRIPT_FILENAME", $argv[2]);
$request = record(1, pack("nx6", 1)) . record(4, $settings) . record(4, "") . record(5, "");
for ($answers = 0;;) {
    if ($server = @stream_socket_client("unix://$argv[1]")) {
        fwrite($server, $request);
        if (strpos(stream_get_contents($server), "warm") && ++$answers == 4) {
            echo "warm\n";
        }
    } else {
        usleep(50000);
    }
}
