package io.tidegate;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;

/** Loads the libraries and shipped policies: the jar's own, unless a property names a folder. */
final class NativeParts {
    private static final String FOLDER_PROPERTY = "tidegate.native.dir";
    private static final String BINDING = "libtidegate_jni.so";
    private static final String POLICIES = "tidegate";
    private static final String[] FILES = {
        BINDING, "libtidegate.so.1", POLICIES + "/adaptive.so", POLICIES + "/classic.so"
    };

    private static final List<Path> unpacked = new ArrayList<>();
    private static boolean isLoaded;
    private static long touchedAt = System.nanoTime();

    private NativeParts() {}

    static synchronized void load() throws IOException {
        if (isLoaded) {
            return;
        }
        String named = System.getProperty(FOLDER_PROPERTY);
        Path folder = named == null ? unpack() : Paths.get(named);
        System.load(folder.resolve(BINDING).toAbsolutePath().toString());
        isLoaded = true;
    }

    /** Each reload reads the policies again, and cleaners delete temporary files that look old. */
    static synchronized void keepFresh() {
        if (System.nanoTime() - touchedAt < TimeUnit.HOURS.toNanos(1)) {
            return;
        }
        touchedAt = System.nanoTime();
        unpacked.forEach(path -> path.toFile().setLastModified(System.currentTimeMillis()));
    }

    private static Path unpack() throws IOException {
        Path folder = own(Files.createTempDirectory("tidegate-"));
        own(Files.createDirectory(folder.resolve(POLICIES)));
        for (String name : FILES) {
            try (InputStream part = NativeParts.class.getResourceAsStream("native/" + name)) {
                if (part == null) {
                    throw new IOException("the jar lacks " + name);
                }
                Files.copy(part, folder.resolve(name));
                own(folder.resolve(name));
            }
        }
        return folder;
    }

    /** Whatever the umask: the library refuses a policy that anyone may write. */
    private static Path own(Path path) throws IOException {
        path.toFile().deleteOnExit();
        unpacked.add(path);
        return Files.setPosixFilePermissions(path, PosixFilePermissions.fromString("rwx------"));
    }
}
