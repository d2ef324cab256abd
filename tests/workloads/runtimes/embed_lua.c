// SPDX-License-Identifier: GPL-2.0-or-later
/* embed_lua SCRIPT MODE: a host that runs a script as a coroutine, on a second thread. */
#include <pthread.h>
#include <stdio.h>

#include <lauxlib.h>
#include <lualib.h>

static void *run_script(void *arguments)
{
	char **argv = arguments;
	lua_State *state = luaL_newstate(), *coroutine;
	int nr_results;

	luaL_openlibs(state);
	lua_pushstring(state, argv[2]);
	lua_setglobal(state, "MODE");
	coroutine = lua_newthread(state);
	if (!luaL_loadfile(coroutine, argv[1]))
#if LUA_VERSION_NUM == 501
		lua_resume(coroutine, 0);
#elif LUA_VERSION_NUM < 504
		lua_resume(coroutine, NULL, 0);
#else
		lua_resume(coroutine, NULL, 0, &nr_results);
#endif
	(void)nr_results;
	fprintf(stderr, "%s\n", lua_tostring(coroutine, -1));
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc == 3 && !pthread_create(&thread, NULL, run_script, argv))
		pthread_join(thread, NULL);
	return 1;
}
