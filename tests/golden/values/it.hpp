namespace it {
template <class T, int N>
struct Vec {
    static constexpr int kSize = N;
    enum class Axis { x, y };

    T items[N];

    explicit Vec(T fill = T()) { for (T &item : items) item = fill; }
    T &x() { return items[0]; }
    T &operator[](int i) { return items[i]; }
    Vec operator-() const { Vec v; for (int i = 0; i < N; ++i) v[i] = -items[i]; return v; }
    T along(Axis axis) const { return items[int(axis)]; }
    T remainder() const { return items[0] % 2; }
    template <class F> void each(F f);
};
}
