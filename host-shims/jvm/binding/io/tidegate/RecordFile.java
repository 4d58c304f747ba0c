package io.tidegate;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.FileOutputStream;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;

/** A record in a file of its own, in a folder that the host makes. */
public final class RecordFile implements RecordStorage {
    private final Path path;

    public RecordFile(Path path) {
        this.path = path.toAbsolutePath();
    }

    @Override
    public String read() throws IOException {
        try {
            return Native.text(Files.readAllBytes(path));
        } catch (NoSuchFileException absent) {
            return null;
        }
    }

    @Override
    public void write(String text) throws IOException {
        Path draft = path.resolveSibling(path.getFileName() + ".new");
        try (FileOutputStream out = new FileOutputStream(draft.toFile())) {
            out.write(text.getBytes(UTF_8));
            out.getFD().sync();
        }
        Files.move(draft, path, StandardCopyOption.ATOMIC_MOVE);
        try (FileChannel folder = FileChannel.open(path.getParent())) {
            folder.force(true);
        }
    }

    @Override
    public String toString() {
        return path.toString();
    }
}
