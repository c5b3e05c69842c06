// Has Lua run a script.

#include <stdlib.h>

#include "lauxlib.h"
#include "lualib.h"

void workload(const char* script) {
  lua_State* state = luaL_newstate();
  luaL_openlibs(state);
  if (luaL_dostring(state, script) != LUA_OK) abort();
  lua_close(state);
}
