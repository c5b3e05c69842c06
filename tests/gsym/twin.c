// A static function with the name of one in findable.cc.
__attribute__((noipa)) static int twin(int x) { return x * 11; }

int call_twin(int x) { return twin(x) + 1; }
