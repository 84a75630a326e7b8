// Each kernel runs as one thread, reads `in` and fills `out`. The host's C++ compiler is the oracle.
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>
#include <array>
#include <tuple>
#include <algorithm>
#define KERNEL(name) extern "C" __global__ void name(const int* in, int* __restrict__ out)
#define D __host__ __device__ __forceinline__

template <typename T> D T twice(T v) { return v + v; }
template <> D float twice<float>(float v) { return 3 * v; }
template <int N, typename T> D T power(T v) { if constexpr (N == 0) return 1; else return v * power<N - 1>(v); }
template <typename T, int N> D int length(T (&)[N]) { return N; }
template <typename T> D int kind(T) { return 1; }
template <typename T> D int kind(T*) { return 2; }
template <typename T> D int kind(const T*) { return 3; }
D int kind(double) { return 4; }
KERNEL(function_templates) {
  int table[5] = {1, 2};
  out[0] = twice(in[0]); out[1] = twice(2.0f); out[2] = twice<short>(70000); out[3] = power<3>(in[1]);
  out[4] = length(table); out[5] = kind(1) + 10 * kind(out) + 100 * kind(in) + 1000 * kind(1.0) + 10000 * kind(1.f);
  out[6] = kind(table);
}

template <int N> struct Log2 { enum { value = 1 + Log2<(N >> 1)>::value }; };
template <> struct Log2<1> { enum { value = 0 }; };
template <class T, bool Wide = (sizeof(T) > 4)> struct Pick { using type = short; static constexpr int id = 1; };
template <class T> struct Pick<T, true> { typedef long long type; static const int id = 2; };
template <class T> struct Pick<T*, true> { typedef char type; static const int id; };
template <class T> const int Pick<T*, true>::id = 3;
template <class T> using Picked = typename Pick<T>::type;
template <class T> constexpr int width = 8 * sizeof(T);
template <template <class, bool> class P> struct Through { static constexpr int id = P<int, true>::id; };
KERNEL(class_templates) {
  out[0] = Log2<1024>::value; out[1] = Pick<int>::id; out[2] = Pick<double>::id; out[3] = Pick<int*>::id;
  out[4] = sizeof(Picked<float>) + 10 * sizeof(Picked<long>); out[5] = width<Picked<int*>>; out[6] = Through<Pick>::id;
  int small = in[0] < Log2<8>::value, large = in[1] > (Log2<4>::value);
  out[7] = small < large && large > (small);
}

constexpr D int next_power(int n) { int p = 1; while (p < n) p *= 2; return p; }
constexpr D int gcd(int a, int b) { return b == 0 ? a : gcd(b, a % b); }
constexpr D int chosen(int n) { switch (n) { case 1: return 5; case 2: break; default: return 7; } return 6; }
constexpr D int sum_odd(int n) { int s = 0; for (int i = 0;; i++) { if (i >= n) break; if (i % 2 == 0) continue; s += i; } return s; }
struct Shape { int rows, columns; constexpr D int cells() const { return rows * columns; } };
constexpr Shape shape{3, 4};
__device__ const int primes[] = {2, 3, 5, 7};
KERNEL(constants) {
  int a[next_power(5)], b[gcd(24, 18)], c[chosen(2)], d[shape.cells()], e[sum_odd(6)];
  out[0] = sizeof a / 4; out[1] = sizeof(b) / 4; out[2] = sizeof(c) / 4; out[3] = sizeof(d) / 4; out[4] = sizeof(e) / 4;
  out[5] = next_power(in[1]); out[6] = primes[in[0] & 3]; out[7] = sum_odd(in[1]); out[8] = chosen(in[2]);
  static constexpr int steps[3] = {4, 5, 6};
  out[9] = steps[in[1] % 3]; out[10] = 1'000 + 0b101 + 'a';
}

D void exchange(int& a, int& b) { int t = a; a = b; b = t; }
D int& larger(int& a, int& b) { return a > b ? a : b; }
D const int& least(const int& a, const int& b) { return a < b ? a : b; }
D int& bump(int& a) { return a += 3; }
D void advance(const int*& p) { ++p; }
KERNEL(references) {
  int a = in[0], b = in[1];
  exchange(a, b); out[0] = a; out[1] = b; larger(out[0], out[1]) += 100; out[2] = least(a, 7);
  int& r = out[3]; r = 5; r *= a; bump(bump(r));
  auto& s = a; auto t = a; const auto& u = b + 1;
  for (int i = 0; i < 3; i++) { s += i; exchange(a, b); advance(in); }
  out[4] = a; out[5] = t; out[6] = u; out[7] = *in;
  (a > b ? out[8] : out[9]) = 1;
}

struct Vec {
  float x, y;
  D Vec() : x(1), y(2) {}
  D Vec(float x, float y = 9) : x(x), y(y) {}
  D Vec operator+(const Vec& o) const { return {x + o.x, y + o.y}; }
  D Vec& operator*=(float s) { x *= s; this->y *= s; return *this; }
  D Vec operator-() const { return Vec(-x, -y); }
  D float& operator[](int i) { return i ? y : x; }
  D float operator[](int i) const { return i ? y + 100 : x + 100; }
  D explicit operator int() const { return x + y; }
  D float dot(Vec o) const;
  D static Vec unit() { return Vec{0, 1}; }
  D friend bool operator==(Vec a, Vec b) { return a.x == b.x && a.y == b.y; }
  D Vec operator++(int) { Vec old = *this; x++; return old; }
};
D float Vec::dot(Vec o) const { return x * o.x + y * o.y; }
D Vec operator*(float s, Vec v) { return v *= s; }
KERNEL(operators) {
  Vec a, b(in[0]), c = 2 * (a + b), list[3], pair[2] = {{3, 4}, 5.f};
  const Vec d = -c;
  (c *= 2) *= 3; a[1] = 7;
  out[0] = c.x; out[1] = d[1]; out[2] = a[1]; out[3] = (int)c; out[4] = a.dot(Vec::unit()); out[5] = a == a + Vec(0, 0);
  out[6] = list[2].y + pair[1].y + pair[0].x; out[7] = (a++).x; out[8] = a.x; out[9] = static_cast<int>(in[1] ? a : b);
  reinterpret_cast<Vec*>(out)[5] = b; out[12] = a.dot(4);
}

struct Empty {};
struct Base { int a = 1; D int get() const { return a; } };
struct Other { char c; double d; D Other(int v) : c(v), d(v / 2.0) {} };
struct Derived : Empty, Base, Other { int e{in_class()}; D Derived(int v) : Other(v) { a += v; } D static int in_class() { return 8; } D int get() const { return Base::get() + c; } };
struct Delegating : Other { using Other::Other; int more = 4; };
template <class Self> struct Crtp { D int twice() { return 2 * static_cast<Self*>(this)->value; } };
struct Own : Base, Crtp<Own> { int value = 21; };
struct Counted { int copies = 0; Counted() = default; D Counted(const Counted& o) : copies(o.copies + 1) {} };
D int copies_of(Counted c) { return c.copies; }
D int of_other(const Other& o) { return o.c; }
struct Options { int a = 1, b = 2, c; };
KERNEL(classes) {
  Derived d(in[1]); Other* p = &d; Own own; Counted counted; Delegating g(6);
  out[0] = d.get(); out[1] = of_other(d); out[2] = p->d * 2; out[3] = sizeof(Derived); out[4] = d.e; out[5] = own.twice();
  out[6] = copies_of(counted); out[7] = sizeof(Empty); out[8] = g.more + g.c;
  Options o{5}; out[9] = o.a + 10 * o.b + 100 * o.c;
  Options many[2] = {{7, 8, 9}}; out[10] = many[1].b + many[0].c;
  struct Local { int v; D int next() { return ++v; } } local = {in[0]};
  local.next(); out[11] = local.next();
}

union Bits { float f; uint32_t u; unsigned char bytes[4]; };
struct Mixed { char tag; union { int i; struct { short low, high; }; }; };
struct alignas(16) Wide { float v[2]; };
#pragma pack(push, 1)
struct Packed { char c; int i; };
#pragma pack(pop)
enum class Mode : uint8_t { off, slow = 5, fast };
typedef enum { RED = 1 << 2, GREEN } Colour;
D int code(Mode) { return 1; }
D int code(int) { return 2; }
KERNEL(layouts) {
  Bits bits; bits.f = in[1]; out[0] = bits.u >> 20; out[1] = bits.bytes[3];
  Mixed m; m.i = 0x20003; out[2] = m.low + 10 * m.high; out[3] = sizeof(Mixed) + 100 * sizeof(Wide) + 10000 * sizeof(Packed);
  Mode mode = in[0] > 2 ? Mode::fast : Mode::off; out[4] = int(mode) + sizeof(mode); out[5] = GREEN; out[6] = code(mode) + 10 * code(RED);
  float f = 1.5f; memcpy(&out[7], &f, sizeof f); out[8] = reinterpret_cast<int&>(f) >> 23;
  union { int whole; short parts[2]; }; whole = 0x50004; out[9] = parts[1];
  out[10] = alignof(Wide) + offsetof(Mixed, high);
}

namespace outer { constexpr int n = 1; namespace inner { constexpr int n = 2; struct Tag {}; D int found(Tag) { return 3; } } D int get() { return n; } }
namespace outer { inline namespace v2 { D int versioned() { return 4; } } namespace { D int hidden() { return 5; } } }
namespace outer::deep { D int f(int a, int b = n + 1, int c = 3); }
D int outer::deep::f(int a, int b, int c) { return 100 * a + 10 * b + c; }
namespace short_name = outer::inner;
constexpr int n = 9;
KERNEL(namespaces) {
  out[0] = outer::get() + 10 * short_name::n + 100 * ::n; out[1] = found(outer::inner::Tag{});
  { using namespace outer; out[2] = versioned() + 10 * hidden(); }
  { using outer::inner::n; out[3] = n; }
  out[4] = outer::deep::f(1); out[5] = outer::deep::f(1, 5);
  using Number = decltype(in[0] + 0.5f); Number half = in[1] / Number(2); out[6] = half * 4;
  int kernel = 1, local = 2, global = 3, constant = 4; out[7] = kernel + local + global + constant;
}

template <class F> D int apply(F f, int v) { return f(f(v)); }
template <class F> D void repeat(int times, F&& f) { for (int i = 0; i < times; i++) f(i); }
D auto adder(int by) { return [by](int v) { return v + by; }; }
D int negated(int v) { return -v - 1; }
template <int (*F)(int)> D int called(int v) { return F(v); }
D int by_pointer(int (*f)(int), int v) { return f(v); }
struct Scaler { int by; D int operator()(int v) const { return [=] { return v * by; }(); } };
KERNEL(lambdas) {
  int sum = 0, step = in[0];
  auto by_copy = [=](int v) { return v + step; };
  step = 1000;
  repeat(in[1], [&](int i) { sum += i; });
  auto generic = [](auto a, const auto& b) -> int { return a * b; };
  auto counter = [count = 5]() mutable { return ++count; };
  counter();
  out[0] = apply(by_copy, 1); out[1] = sum; out[2] = generic(2, 1.5); out[3] = counter(); out[4] = adder(in[2])(4);
  out[5] = called<negated>(3); out[6] = by_pointer(negated, in[0]); out[7] = apply(Scaler{3}, 2); out[8] = apply(&negated, 6);
}

D int total() { return 0; }
template <class First, class... Rest> D int total(First first, Rest... rest) { return first + 2 * total(rest...); }
template <class... T> D int folded(T&&... v) { return (100 - ... - v) + 1000 * sizeof...(v); }
template <int... N> struct List { static constexpr int right = (N - ...); };
template <size_t... I> D int gathered(const int* in, std::index_sequence<I...>) { int all[] = {in[I] * int(I)...}; return all[1] + all[2]; }
template <class T, std::enable_if_t<std::is_integral<T>::value, int> = 0> D int integral(T) { return 1; }
template <class T> D typename std::enable_if<!std::is_integral_v<T>, int>::type integral(T) { return 2; }
template <class T, class = void> struct HasRows : std::false_type {};
template <class T> struct HasRows<T, std::void_t<decltype(std::declval<T>().rows)>> : std::true_type {};
template <class A, class B> D auto product(A a, B b) -> decltype(a * b) { return a * b; }
KERNEL(metaprograms) {
  out[0] = total(1, in[0], 3.0f); out[1] = folded(in[0], 2, 3); out[2] = List<9, 5, 1>::right;
  out[3] = gathered(in, std::make_index_sequence<3>()); out[4] = integral(1u) + 10 * integral(1.f);
  out[5] = HasRows<Shape>::value + 10 * HasRows<int>::value; out[6] = product(3, 0.5) * 4;
  out[7] = std::numeric_limits<short>::lowest(); out[8] = std::numeric_limits<unsigned char>::max();
  out[9] = std::is_same<std::conditional_t<(sizeof(int) < 8), float, double>, float>::value;
  out[10] = std::is_same_v<std::remove_cv_t<std::remove_reference_t<decltype(in[0])>>, int> + 10 * std::is_same_v<decltype(in[0]), int>;
  out[11] = std::max(in[0], 4) + std::min<float>(2, 3);
}

template <class T, int N> struct Buffer {
  T items[N];
  D T* begin() { return items; }
  D T* end() { return items + N; }
  template <int I> D T& at() { static_assert(I < N, "inside"); return items[I]; }
  D T sum() const;
};
template <class T, int N> D T Buffer<T, N>::sum() const { T s{}; for (const T& each : items) s += each; return s; }
template <class B> D int second(B& b) { return b.template at<1>(); }
D Shape measured(int n) { return {n, n + 1}; }
KERNEL(statements) {
  Buffer<int, 4> buffer{};
  int next = in[0];
  for (auto& each : buffer) each = next++;
  buffer.at<1>() *= 2; out[0] = buffer.sum(); out[1] = second(buffer);
  auto [rows, columns] = measured(in[1]); out[2] = rows * 100 + columns;
  if (int half = in[1] / 2; half > 1) out[3] = half; else out[3] = -half;
  if (auto* p = out + 4) *p = 1;
  switch (in[2]) { int late; case 1: [[fallthrough]]; default: late = 3; out[5] = late; }
  std::array<int, 3> three{{1, 2, 3}}; three[in[1] % 3] += 10; out[6] = three[0] + three[1] * three[2] + three.size();
  auto [one, two, last] = three; out[10] = one + 20 * two + 400 * last;
  out[7] = (unsigned char)in[0] + (short)(in[1]) * -1 + (next) - 1 + int{3} + (not false and true);
  int (*grid)[2] = (int (*)[2])out; grid[4][1] = 6;
}

struct Flag { int set; D explicit operator bool() const { return set; } };
struct alignas(double) Metres { float v; D operator float() const { return v; } };
template <int... Sides> constexpr int volume = (Sides * ... * 2);
template <int I, int N, class F> D void each_of(F f) { if constexpr (I < N) { f(std::integral_constant<int, I>{}); each_of<I + 1, N>(f); } }
template <class T> D T (greatest)(T a, T b) { return a > b ? a : b; }
D std::tuple<int, float> parts_of(int n) { return std::make_tuple(n / 2, n / 2.f); }
KERNEL(conversions) {
  Flag flag{in[2] - 1}; Metres metres{2.5f};
  out[0] = flag ? 1 : 2; out[1] = !flag && in[0]; out[2] = 2 * (flag ? metres : 1.f); out[3] = sizeof metres; out[4] = volume<3, 4>;
  each_of<0, 2>([&](auto i) { constexpr int at = i; out[5 + at] = decltype(i)::value + 7; });
  for (int step : {1, 2, 4}) out[7] += step * (greatest)(in[0], 2);
  auto [whole, exact] = parts_of(in[1]); out[8] = whole + 10 * exact;
  float other; std::tie(out[9], other) = parts_of(9); out[10] = 2 * other + std::get<0>(parts_of(4));
}
