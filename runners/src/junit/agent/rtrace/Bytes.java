package rtrace;

import java.io.ByteArrayOutputStream;

/** Part of a class file. */
final class Bytes extends ByteArrayOutputStream {
    Bytes u1(int value) {
        write(value);
        return this;
    }

    Bytes u2(int value) {
        return u1(value >> 8).u1(value);
    }

    Bytes u4(int value) {
        return u2(value >> 16).u2(value);
    }

    Bytes part(byte[] bytes, int start, int end) {
        write(bytes, start, end - start);
        return this;
    }

    Bytes all(Bytes other) {
        return part(other.buf, 0, other.count);
    }
}
