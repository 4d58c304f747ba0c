package io.tidegate;

/**
 * The bean that {@link Command} calls. {@link Bean} returns a failure as JSON text, which any JMX
 * client can show. This bean throws it instead, so that the command has its exit status without
 * reading the text.
 */
final class CommandBean extends Operations {
    static final String NAME = "io.tidegate:type=Command";

    /** Its message is the answer, as JSON. */
    static final class Failure extends RuntimeException {
        private static final long serialVersionUID = 1;

        Failure(Answer answer) {
            super(answer.toString(), null, false, false);
        }
    }

    private final Runnable onRequest;

    CommandBean(Pacing pacing, Runnable onRequest) {
        super(pacing);
        this.onRequest = onRequest;
    }

    @Override
    String reply(Answer answer) {
        if (answer.isError()) {
            throw new Failure(answer);
        }
        return answer.toString();
    }

    @Override
    void afterRequest() {
        onRequest.run();
    }
}
